mod inventory;
mod new_work;
mod reservation;
