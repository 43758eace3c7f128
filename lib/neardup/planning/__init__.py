"""What a run would find and cost, before it is paid for."""
