"""What fills the terminal. A screen turns the session into lines, and takes keys and clicks."""
