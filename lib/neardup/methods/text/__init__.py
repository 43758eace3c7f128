"""What the methods for text, records, chats and tags share."""
