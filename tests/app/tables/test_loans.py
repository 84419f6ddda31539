import io
from datetime import date

from app.refits.loans import read_loans
from core import Schema
from model_store.formats import RefitRecipe


def test_each_loan_keeps_its_own_date_and_outcome_among_rows_that_are_left_out():
    rows = [f"{day},{('bad', 'good')[day % 2]},2024-01-{day:02}" for day in range(1, 29)]
    rows[3], rows[10] = "4,bad", "eleven,good,2024-01-11"
    file = io.BytesIO("\n".join(["Income,Outcome,Issued", *rows]).encode())
    recipe = RefitRecipe("file", "outcome", "good", 1, 0, "all_loans", "issued")
    loans, _ = read_loans(file, Schema.from_json([{"name": "income", "min": 0, "max": 99}]), recipe, ())
    days = [day for day in range(1, 29) if day not in (4, 11)]
    assert loans.points[:, 0].tolist() == days
    assert loans.days.tolist() == [date(2024, 1, day).toordinal() for day in days]
    assert loans.is_favorable.tolist() == [day % 2 == 1 for day in days]
