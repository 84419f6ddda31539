"""What happens after a letter: whether the applicant followed it, the decision, and the lender's results."""
