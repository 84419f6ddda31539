"""Files of applicants, and settings, for the tests of batches."""

import csv
import io

from app.demo import lender

SETTINGS = {"sigma": 0.02, "tau": 0.3}


def applicants(count):
    """Declined applicants who differ, each with an id and a note."""
    return [
        {"id": f"A-{n}", **lender.APPLICANT, "savings": 100 * n, "note": "=1+1" if n == 0 else 'née "X",\nY'}
        for n in range(count)
    ]


def as_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows([list(rows[0]), *(row.values() for row in rows)])
    return text.getvalue().encode()
