"""The last stages of `match`, and its search by containment."""
