"""Which function, and which symptom; recompiles, and compile logs."""
