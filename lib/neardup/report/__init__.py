"""What people look at before they delete: the plan, the page, the review sheet and accuracy."""
