"""Tables that users open, edit and save in a spreadsheet application."""
