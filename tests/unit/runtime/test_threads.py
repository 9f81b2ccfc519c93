import pytest

from ups.runtime import threads


@pytest.mark.parametrize(
    ("value", "limit", "expected"),
    [
        ("4,2", None, 4),
        (" 3 ", None, 3),
        ("4", 2, 2),
        ("64", None, 8),
        ("", None, 8),
        ("0", None, 8),
        ("-1", None, 8),
        ("auto", None, 8),
    ],
)
def test_thread_count_follows_omp_num_threads(monkeypatch, value, limit, expected):
    monkeypatch.setattr(threads, "get_cpu_count", lambda: 8)
    monkeypatch.setenv("OMP_NUM_THREADS", value)

    assert threads.get_thread_count(limit) == expected
