"""What pytest loads in every project."""
