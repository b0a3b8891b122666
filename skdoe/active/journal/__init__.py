"""The CSV file that keeps a campaign's runs."""
