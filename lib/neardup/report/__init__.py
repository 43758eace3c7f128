"""What people look at before they delete: the page, the review sheet, accuracy, and the account of one row."""
