"""The site's own work: its accounts and uploads, the worker, and what it shows and shares.

It lies below the API, since `Repository.accounts` is part of that. `site` holds the pages.
"""
