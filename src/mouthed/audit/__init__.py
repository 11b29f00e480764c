"""Privacy audits: membership inference, re-identification, model inversion and canaries.

An attack that succeeds proves a leak. One that fails proves nothing.
"""
