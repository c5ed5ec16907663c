"""What Steelyard keeps, and how it reads users' files."""
