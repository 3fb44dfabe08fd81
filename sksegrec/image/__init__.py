"""Working pictures, their dense maps, and where their objects lie."""
