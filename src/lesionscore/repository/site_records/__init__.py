"""What a site keeps outside Git and DVC: its database, its accounts and its uploads."""
