def test_the_digest_comes_first_and_says_what_needs_you_what_ended_and_what_policies_did(night, cli):
    night.fail(night.submit("mended"))
    night.fail(night.submit("broken"), "Traceback (most recent call last):\nValueError: no luck\n")
    night.fail(night.submit("old"), "Traceback (most recent call last):\nValueError: long ago\n", ago=7200)
    night.submit("fine")
    night.configure({"when": "gpu_fault", "then": "retry"})
    night.look()
    digest = cli("timeline", "--since", "1h", "--json").json["digest"]
    names = {section: sorted(item["name"] for item in items) for section, items in digest.items()}
    assert names == {"needs_you": ["broken", "old"], "ended": ["broken"], "policies": ["mended"]}
    text = cli("timeline", "--since", "1h").out
    order = ["Needs you", "no luck", "Ended", "ended at step", "Policies", "retried job 1 as job 5", "TIME", "sbatch"]
    assert [text.index(words) for words in order] == sorted(text.index(words) for words in order)
    assert "(policy 'gpu_fault → retry')" in text
