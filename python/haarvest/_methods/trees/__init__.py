"""The methods `tree`, `bagging` and `forest`: decision trees over channel features."""
