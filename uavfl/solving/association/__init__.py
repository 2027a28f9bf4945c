"""The search for an assignment: which UAV serves each device, and who takes part in each slot."""
