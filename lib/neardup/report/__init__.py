"""What people look at before they delete: the page, the review sheet, accuracy, and the account of one row.

load/ opens a result, analyse/ reduces it to `findings`, and render/ shows those. making.py runs the three in order.
explain/ uses load/ and render/ for a single row.
"""
