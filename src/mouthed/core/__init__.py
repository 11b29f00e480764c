"""What every other layer shares: errors, atomic writes, progress, the privacy ledger and the model folder."""
