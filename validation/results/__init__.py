"""What every result shares: verdicts, tables, labels, figures and wording."""
