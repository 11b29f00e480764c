"""The studio: each person's phrases, takes and models, and the page in `page/` that records and reads them."""
