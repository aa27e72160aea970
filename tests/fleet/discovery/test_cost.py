"""A search costs a bounded number of listings, once."""

import os
import time

import pytest

from rlconsole.cluster import folders
from rlconsole.fleet.ingest.discovery import schedule, sightings
from tests.support.sites.listings import ListingCounter


@pytest.fixture
def listings(site, home):
    counter = ListingCounter(home, site.work)
    site.add_cluster("site", python=str(counter.python))
    return counter


def test_jobs_share_listings_and_later_polls_and_consoles_make_none(site, listings):
    for number in range(300):
        os.utime(site.write(f"data/{number}/part/a.txt", "").parent.parent, (1e9, 1e9))
    for number in range(1, 21):
        site.job(number, nodes=f"g{number}")
        site.events(f"runs/{number}", number, host=f"g{number}")
    with site.fleet() as fleet:
        assert 20 < listings.during(lambda: site.runs(fleet)) <= 22 + sightings.WORKDIR.spare
        assert site.rewards(fleet) == {str(number): number for number in range(1, 21)}
        assert listings.during(lambda: [site.runs(fleet) for _ in range(3)]) == 0
    assert listings.during(site.runs) == 0


def test_a_job_that_never_writes_is_tried_ever_more_rarely_and_then_no_more(site, listings, monkeypatch):
    monkeypatch.setattr(schedule, "MAX_TRIES", 4)
    site.job(1, began=300)
    clock = time.time
    tried = []
    with site.fleet() as fleet:
        for later in (0, 50, 110, 200, 260, 400, 500, 1e4, 1e5):
            monkeypatch.setattr(time, "time", lambda later=later: clock() + later)
            if listings.during(lambda: site.runs(fleet)):
                tried.append(later)
    assert tried == [0, 110, 260, 500]


def test_a_working_folder_that_is_too_large_says_so_and_its_usual_subfolders_are_still_searched(site, monkeypatch):
    monkeypatch.setattr(folders, "MAX_ENTRIES", 5)
    for number in range(200):
        site.write(f"sample-{number}", "")
    site.job(1)
    site.events("runs/a", 1)
    site.job(2, nodes="g2")
    runs = site.runs()
    assert (runs["1"].trend.reward, runs["1"].note) == (1, "")
    assert f"the listing of {site.work} was cut" in runs["2"].note


def test_a_search_that_runs_out_of_listings_says_so(site, listings):
    site.job(1)
    for number in range(200):
        (site.work / f"shard-{number}").mkdir()
    assert listings.during(site.runs) == sightings.WORKDIR.listings + sightings.WORKDIR.listings_a_job
    assert f"the search below {site.work} was cut" in site.runs()["1"].note
