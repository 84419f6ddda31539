"""The experiments of the entropic risk paper, with its baselines and three peer packages.

The model is the paper's network, with every column free between 0 and 1. Sixty declined applicants are judged
by 100 further retrains, and one without an answer counts as declined. Each method's cheapest setting is
picked in hindsight. At commit `f8e3d0b`, this was the mean cost at 99% validity or, in brackets, the best
validity that was reached:

    ℓ1                  HELOC             German Credit     CTG
    Closest             (49.0% at 0.26)   (57.8% at 0.57)   (76.5% at 0.27)
    Ours, variants      0.662             1.686             0.370
    Ours, neighborhood  1.734             2.482             0.398
    Stepwise            1.700             (92.2% at 2.07)   0.508
    T-Rex               1.814             3.467             0.515
    SNS                 2.257             3.453             0.549
    ROAR                (98.2% at 6.68)   2.816             0.461
    Higher cutoff       2.206             (98.5% at 2.30)   0.413

    ℓ2                  HELOC             German Credit     CTG
    Closest             (49.2% at 0.10)   (56.1% at 0.24)   (70.0% at 0.15)
    Ours, variants      0.230             0.605             0.206
    Ours, neighborhood  0.406             0.886             0.226
    Stepwise            0.394             (92.4% at 0.57)   0.233
    T-Rex               0.427             0.920             0.234
    SNS                 0.558             0.872             0.241
    ROAR                (98.0% at 1.61)   0.923             0.247
    Higher cutoff       0.519             (98.8% at 0.88)   0.245

Stepwise is the paper's algorithm. T-Rex (Hamman et al., 2023), SNS (Black et al., 2021) and ROAR (Upadhyay et
al., 2021) are our own implementations. The first three follow the gradient whatever the norm, which counts
against them in ℓ1. "Higher cutoff" is our cheapest advice for a stricter cutoff.
"""
