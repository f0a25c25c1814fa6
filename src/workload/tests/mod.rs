mod inventory;
mod new_work;
