"""Refits: stand-ins for a model's future retrains, fitted on bootstrap samples of a table of past loans.

    plan = plan_refits(model, points, is_favorable, seed)  # InputError if they would not resemble the model
    files = [fit_refit(model, plan, points, is_favorable, number) for number in range(20)]
    share = agreement(model, refits, points)  # InputError if it is too low

`points` are the table's rows, and `is_favorable` says which loans turned out well. The plan is plain JSON,
and a file depends only on its arguments, so refits can be fitted anywhere and in any order. A file is ONNX,
and loads with the live model's own definition. Each kind of model is a `Family` in a module of its own.
The three functions above are in `planning`, `fitting` and `checks`. `history` fits the models that a lender
would have had at past dates.
"""
