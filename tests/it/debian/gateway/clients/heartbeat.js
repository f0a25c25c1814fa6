// Publishes 1,000 messages with a heartbeat of 2 s: heartbeat.js PORT QUEUE CHANNEL_METHOD.
// Says when it has, and then why the connection fails.

const [port, queue, createChannel] = process.argv.slice(2);

async function main() {
  const connection = await require("amqplib").connect(`amqp://127.0.0.1:${port}?heartbeat=2`);
  connection.on("error", (error) => {
    console.log(error.message);
    process.exit(0);
  });
  const channel = await connection[createChannel]();
  await channel.assertQueue(queue);
  for (let number = 0; number < 1000; number++) {
    channel.sendToQueue(queue, Buffer.from(`#${number}#`));
  }
  console.log("published");
}

// Fail rather than hang.
setTimeout(() => process.exit(2), 120_000);
main();
