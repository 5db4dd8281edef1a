"""What a site keeps beside the repository: accounts, uploads on their way in, and label reviews."""
