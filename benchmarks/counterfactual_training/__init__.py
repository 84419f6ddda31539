"""The experiments of Altmeyer et al. (arXiv 2601.16205), and what their method does for our advice.

On each pass, the network is asked, for up to 5,000 loans, what permitted change would reverse its decision.
Three penalties then teach it. `divergence` makes it surer of real applicants than of those changed rows,
`adversarial` makes it decide a row correctly after every number was pushed the wrong way by 0.3 standard
deviations, and `ridge` keeps its raw outputs small. The paper never pushes a frozen feature, which gained
nothing on lenders' tables, so the service pushes every number.

`python -m benchmarks.counterfactual_training FOLDER --cache CACHE` repeats the paper's experiments with its
own settings, in about 8 minutes. FOLDER holds `adult.csv`, `california_housing.csv`, `credit_default.csv`,
`gmsc.csv` and `mnist.npz`, and the first four sets below are synthetic. *Cost* is how far successful searches
move a row, and *implausibility* how far they end from real favorable rows. The *twin* is the same network,
trained in the ordinary way. These are means of three seeds on held-out rows at commit `f8e3d0b`, with the
published figures in brackets:

                         Implausibility,   Cost,           Accuracy,      Under attack,
                         % lower           % lower         twin → model   twin → model
    Separable            17.0 (26.3)        28.9 (16.4)    1.00 → 1.00    1.00 → 1.00
    Circles              60.5 (58.9)        42.3 (43.0)    1.00 → 1.00    0.99 → 0.99
    Moons                21.3 (19.6)         6.3 (5.2)     1.00 → 1.00    1.00 → 0.99
    Overlapping          −3.2 (−1.9)        41.7 (40.9)    0.92 → 0.92    0.91 → 0.91
    Adult                 4.6 (0.2)        −12.1 (4.0)     0.86 → 0.85    0.01 → 0.69 (0.70)
    California Housing   11.4 (10.7)        43.7 (44.2)    0.86 → 0.80    0.43 → 0.67 (0.68)
    Credit card default   8.9 (10.1)        −6.6 (−18.2)   0.70 → 0.70    0.24 → 0.63 (0.66)
    Give Me Some Credit  11.9 (10.7)        62.5 (66.0)    0.75 → 0.67    0.09 → 0.45 (0.46)
    MNIST                 8.5 (6.4)        −32.8 (−35.1)   0.92 → 0.89    0.13 → 0.58 (0.60)
    Mean                 15.6 (15.6)        19.3 (18.5)

- A lender should not expect 0.09 → 0.45. The paper scales each column with its outliers in, which makes that
  table's debt ratio spread by 333, where the service finds 0.41. So its "small" attack is a huge one.
- On Overlapping, half as many searches succeed.
- Separable varies by 9 points between seeds, and its gain vanishes with shorter search steps.
- California Housing needs rooms and people per household. With block totals, implausibility falls by only 1%.
- We use 10,000 MNIST images and fewer searches than the paper, and leave categories alone. The published
  accuracies were read from a plot.

In the plots, BL is the twin and CT the model. AR has only the adversarial penalty, and CD only the other two.
"""
