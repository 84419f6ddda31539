"""The part of a snapshot that follows declines: offers, letters, mailings, returns, outcomes and promises."""

import io

import numpy as np
from PIL import Image

from app.demo import lender, registration
from tests.app import boosted, notices
from tests.app.harness import ok
from tests.app.snapshots.exchanges import get, post, send, start

HONOR = {"honor": {"grace_months": 3}}
PAID = notices.DECLINED | {"debt": 3900}
MODELS = ("offers", "card", "unreviewed", "history", "strict")
# Its rows are issued, issued in Spanish, approved, held, invalid, and issued.
DECLINES = b"""id,name,address,language,debt,income,defaults
M-0,Ann Lee,"1 Oak Lane, Austin, TX 73301",,8000,20000,0
M-1,Luis Paz,"2 Oak Lane, Austin, TX 73301",es,9000,40000,0
M-2,Bo Kim,"3 Oak Lane, Austin, TX 73301",,1000,50000,0
M-3,Cy Day,,,8000,20000,0
M-4,Di Fox,"5 Oak Lane, Austin, TX 73301",,much,20000,0
M-5,Ed Poe,"6 Oak Lane, Austin, TX 73301",,7000,20000,2
"""


def store_declines(service, worker, web):
    """Returns requests by group, as `contents.store_records` does. `web` has a client's key."""
    replays, held = [*_offer(service, web), *_take_returns(service)], _release(service)
    mailing = start(service, "mailing", batch_id=batch_of(service, worker, DECLINES))
    jobs = [
        mailing,
        *_break_a_promise(service, worker),
        start(service, "audit", model_id="card", variant="base"),
    ]
    worker.finish_all()
    letters, returns = (ok(service.get(f"/v1/{kind}?limit=100"))["items"] for kind in ("letters", "returns"))
    urls = [*jobs, "/v1/letters?limit=100", "/v1/returns?limit=100", "/v1/models/history/calibrations"]
    urls += [f"{mailing}/rows?format={form}" for form in ("jsonl", "csv")]
    urls += [f"/v1/models/{m}{part}" for m in MODELS for part in ("", "/variants", "/revisions", "/results")]
    documents = [f"/v1/letters/{letter['id']}/document?format=" for letter in letters]
    return {
        "records": [*map(get, urls), get("/v1/letters", headers=web)],
        "documents": [
            *(get(f"{url}{form}") for url in documents for form in ("text", "html", "pdf")),
            *(get(f"/v1/returns/{each['id']}") for each in returns),
        ],
        "replays": replays,
        "refusals": [held, {"method": "DELETE", "url": f"/v1/letters/{_latest_letter(service, 'C-3')}"}],
    }


def later_returns():
    """Requests that are sent only after the dump, so that a later version has to decide them by itself."""
    rows = [("C-1", PAID), ("C-3", notices.DECLINED), ("C-3", PAID), ("M-1", PAID | {"income": 40_000})]
    return [post("/v1/returns", {"model_id": "card", "reference": name, "input": row}) for name, row in rows]


def batch_of(service, worker, table, model_id="card"):
    url = start(service, "batch", model_id=model_id, file_id=service.upload(table), reference_column="id")
    worker.finish_all()
    return url.rpartition("/")[2]


def _latest_letter(service, reference):
    return ok(service.get("/v1/letters", params={"reference": reference}))["items"][0]["id"]


def _keyed(service, url, body, key, status=201, headers=None):
    request = post(url, body, headers={**(headers or {}), "Idempotency-Key": key})
    return request, send(service, request, status)


def _offer(service, web):
    """A client gets a notice with counteroffers, a credit report, a logo and the lender's own words."""
    Image.new("RGB", (90, 30), "navy").save(logo := io.BytesIO(), "PNG")
    own = {
        "id": "offers",
        "reference_file_id": service.upload(lender.reference_csv(100, with_scores=True)),
        "creditor": registration.CREDITOR | {"logo_file_id": service.upload(logo.getvalue())},
        "letter": {"es": {"closing": "Gracias, {recipient_name}."}},
        "defaults": registration.BODY["defaults"] | {"tau": 1, "samples": 50},
    }
    service.register(**registration.BODY | own | HONOR)
    ask = {"model_id": "offers", "input": registration.APPLICANT, "reference": "O-1"}
    _, answer = _keyed(service, "/v1/counterfactuals", ask, "O-1", 200, web)
    assert answer["counteroffers"] and answer["changes"]
    order = {
        "counterfactual_id": answer["id"],
        "recipient": notices.RECIPIENT,
        "credit_report": notices.REPORT,
    }
    return [_keyed(service, "/v1/letters", order | {"language": "es"}, "O-1", headers=web)[0]]


def _take_returns(service):
    """Returns are approved, declined and, after a promotion, honored. Then come the loans' outcomes."""
    notices.register(service, id="card", **HONOR)
    for reference in ("C-0", "C-1", "C-2", "C-3"):
        ok(notices.issue(service, service.explain("card", notices.DECLINED, reference=reference)), 201)
    service.explain("card", PAID, reference="at once")

    def come_back(reference, row, decision):
        body = {"model_id": "card", "reference": reference, "input": row}
        request, answer = _keyed(service, "/v1/returns", body, reference)
        assert answer["decision"] == decision
        return request

    requests = [come_back("C-0", PAID, "approved"), come_back("C-2", PAID | {"debt": 5000}, "declined")]
    scores = notices.past_applicants(lambda debt, *rest: notices.points(debt, *rest) - 20 * (debt < 4000))
    harsh = {"name": "harsh", "file_id": service.upload(notices.CARD.replace(b'4000)",60', b'4000)",40'))}
    harsh |= {"weight": 0, "score_column": "own_score", "scores_file_id": service.upload(scores)}
    ok(service.post("/v1/models/card/variants", json=harsh), 201)
    ok(service.post("/v1/models/card/variants/harsh/promote", json={}))
    requests.append(come_back("C-1", PAID, "honored"))
    loans = service.upload(b"reference,made,defaulted\nC-0,yes,no\nC-1,yes,yes\nC-2,no,\nat once,yes,no\n")
    return [*requests, _keyed(service, "/v1/outcomes", {"model_id": "card", "file_id": loans}, "loans")[0]]


def _release(service):
    """An EU notice is held, and then released. Returns the request that is still refused."""
    debt, *others = notices.FEATURES
    notices.register(service, notices.EU, id="unreviewed", features=[debt | {"reviewed": False}, *others])
    answer = service.explain("unreviewed", notices.DECLINED)
    assert ok(notices.issue(service, answer, language="de", release={"note": "Checked."}), 201)["release"]
    return post("/v1/letters", {"counterfactual_id": answer["id"], "recipient": notices.RECIPIENT})


def dated_refit(service, model_id):
    """Register a LightGBM model, and return the request for its refits with a backtest."""
    booster, (income, debt, late) = boosted.train(), boosted.FEATURES
    features = [income | {"label": "income"}, debt | {"label": "debt"}, late | {"label": "late payments"}]
    days = (np.datetime64("2020-01-01") + np.repeat([0, 224], [1050, 450])).astype(str)
    header, *lines = boosted.table(defaulted=boosted.DEFAULTED, score=booster.predict(boosted.POINTS)).split()
    rows = [b"%s,%s" % (line, day.encode()) for line, day in zip(lines, days, strict=True)]
    table = service.upload(b"\n".join([header + b",issued", *rows]))
    own = {"features": features, "creditor": notices.US, "reference_file_id": table, "score_column": "score"}
    boosted.register(service, booster, id=model_id, **own, **HONOR)
    loans = {"model_id": model_id, "file_id": table, "label": "defaulted", "favorable_value": 0}
    return loans | {"variants": 3, "retrain_on": "all_loans", "date_column": "issued"}


def _break_a_promise(service, worker):
    """Issue letters with a promise, which a far stricter model then breaks. Returns the jobs' URLs."""
    refit = start(service, "refit", **dated_refit(service, "history"), promise=0.6, groups=["late"])
    worker.finish_all()
    result = ok(service.get(refit))["result"]
    assert result["backtest"] and result["promise"], result
    boosted.register(service, boosted.train(), id="strict", cutoff=0.001)
    for number in range(10):
        answer = service.explain("history", boosted.APPLICANT, reference=f"H-{number}")
        body = {"letter_id": ok(notices.issue(service, answer), 201)["id"], "live_model_id": "strict"}
        ok(service.post("/v1/returns", json=body | {"input": answer["counterfactual"]}), 201)
    assert ok(service.get("/v1/models/history/results"))["promise"]["stopped"]
    return [refit, f"/v1/calibrations/{result['calibration_id']}"]
