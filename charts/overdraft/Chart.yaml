apiVersion: v2
name: overdraft
description: Quotas give tenants a ceiling; Overdraft gives them an average
type: application
version: 0.4.0
appVersion: 0.4.0
keywords: [quota, throttling, multi-tenancy, chargeback]
