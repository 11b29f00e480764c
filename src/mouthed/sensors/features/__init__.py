"""Features that were computed elsewhere, by a front end of the user's own."""
