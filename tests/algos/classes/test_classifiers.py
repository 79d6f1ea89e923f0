import numpy as np
import pytest
from scipy.special import expit
from sklearn.base import clone
from sklearn.datasets import load_iris, make_blobs

from meterpress.algos import Balancer, BiGRUClassifier, KMeansLabeller
from meterpress.algos.classes.calibration import Calibration
from meterpress.algos.classes.groups import group_means
from meterpress.algos.classes.kernel_counts import draw_kernels, kernel_counts
from meterpress.algos.classes.quantiles import interval_quantiles
from meterpress.algos.classes.recurrent import CELLS


def bursts(count, length, seed):
    """Class 1 has a burst somewhere, and class 0 the same energy spread out."""
    random = np.random.default_rng(seed)
    labels, width = random.integers(2, size=count), max(length // 8, 1)
    starts = random.integers(length - width + 1, size=(count, 1))
    burst = (np.arange(length) >= starts) & (np.arange(length) < starts + width)
    return random.random((count, length)) + np.where(labels[:, None], 4.0 * burst, 0.5), labels


def blobs(sizes, spread):
    return make_blobs(sizes, centers=[[0, 0], [3, 0], [0, 3]], cluster_std=spread, random_state=0)


@pytest.mark.parametrize("cell", CELLS)
def test_each_published_network_learns_iris(cell):
    rows, labels = load_iris(return_X_y=True)
    classifier = BiGRUClassifier(cell, recipe="paper", max_steps=200, random_state=0)
    assert classifier.fit(rows[::2], labels[::2]).score(rows[1::2], labels[1::2]) > 0.85


@pytest.mark.parametrize("length", [4, 50, 3000])
def test_the_default_network_learns_series_of_any_length(length):
    classifier = BiGRUClassifier(max_steps=60, random_state=0).fit(*bursts(60, length, 0))
    unseen, truth = bursts(40, length, 1)
    rebuilt = BiGRUClassifier.from_arrays(*classifier.to_arrays())
    assert np.array_equal(rebuilt.predict_proba(unseen), classifier.predict_proba(unseen))
    assert classifier.score(unseen, truth) > 0.9
    assert (classifier.votes(unseen).probabilities["network"].argmax(axis=1) == truth).mean() > 0.8


def test_a_member_that_adds_nothing_loses_its_vote():
    """No line parts a burst from an even load, and only a line parts these two sums exactly."""
    quick = BiGRUClassifier(max_steps=1, random_state=0)
    rows, labels = bursts(100, 24, 0)
    assert "linear" not in clone(quick).fit(rows, labels).votes(rows).shares
    rows = np.random.default_rng(0).random((600, 8))
    shares = clone(quick).fit(rows, rows[:, :4].sum(1) > rows[:, 4:].sum(1)).votes(rows).shares
    assert max(shares, key=shares.get) == "linear"
    assert sum(shares.values()) == pytest.approx(1)


def test_unlabelled_rows_teach_the_network_what_few_labels_cannot():
    def rises(count, seed):
        rows = np.random.default_rng(seed).random((count, 8))
        labels = np.arange(count) % 2
        return rows + np.where(labels[:, None], 0.8 * np.arange(8) / 8, 0.35), labels

    def gap_to_the_others(**unlabelled):
        classifier = BiGRUClassifier(max_steps=100, augment=False, random_state=0)
        votes = classifier.fit(*rises(20, 0), **unlabelled).votes(rises(200, 1)[0])
        return np.abs(votes.probabilities["network"] - votes.mixed(without="network")).mean()

    assert gap_to_the_others(unlabelled=rises(400, 2)[0]) < 0.6 * gap_to_the_others()


def test_held_rows_are_voted_on_before_they_are_learned():
    """The labels are random, so only a classifier that has seen a row can know its label."""
    random = np.random.default_rng(0)
    rows, labels = random.random((120, 12)), random.integers(2, size=120)
    held = np.arange(120) < 60
    classifier = BiGRUClassifier(max_steps=10, random_state=0).fit(rows, labels, held=held)
    assert (classifier.held_votes_.mixed().argmax(axis=1) == labels[held]).mean() < 0.7
    assert (classifier.unseen_proba_.argmax(axis=1) == labels).mean() < 0.7
    assert classifier.score(rows[held], labels[held]) > 0.9


def test_training_on_noise_stops_early_and_repeats():
    random = np.random.default_rng(0)
    rows, labels = random.random((60, 4)), random.integers(2, size=60)
    classifier = BiGRUClassifier(recipe="paper", max_steps=5000, random_state=1)
    first, second = (clone(classifier).fit(rows, labels) for _ in range(2))
    assert first.steps_[0] < 1000
    assert np.array_equal(first.predict_proba(rows), second.predict_proba(rows))


def test_the_balancer_never_sees_a_group_that_is_held_out():
    seen = []

    class Spy(Balancer):
        def fit_resample(self, X, y):
            seen.append(len(X))
            return super().fit_resample(X, y)

    rows, labels = bursts(120, 8, 0)
    classifier = BiGRUClassifier(max_steps=10, balancer=Spy(), random_state=0)
    classifier.fit(rows, labels, np.arange(10).repeat(12))
    # Five folds and the network's first lesson, and then all rows for the members and the network.
    assert seen == [96] * 6 + [120] * 2


@pytest.mark.parametrize("method", ["borderline", "smote", "adasyn"])
def test_only_rare_classes_are_raised(method):
    rows, labels = blobs([200, 150, 30], 1.2)
    balancer = Balancer(method, random_state=0)
    more, names = balancer.fit_resample(rows, labels)
    assert np.array_equal(more[: len(rows)], rows)
    assert balancer.made_ == {0: 0, 1: 0, 2: pytest.approx(170, abs=10)}
    assert (names == 2).sum() == 30 + balancer.made_[2]
    assert balancer.notes_ == []


@pytest.mark.parametrize("method", ["borderline", "adasyn"])
@pytest.mark.parametrize(
    ("size", "spread", "note"),
    [
        (1, 1, "class 2 has 1 row(s), so it was repeated"),
        (3, 1, "class 2 has 3 row(s), too few for 5 neighbours; used 2"),
        (20, 0.1, "class 2 has 20 row(s) and none on a border; used plain SMOTE"),
    ],
)
def test_a_tiny_or_isolated_class_is_named_and_still_raised(method, size, spread, note):
    balancer = Balancer(method, random_state=0)
    balancer.fit_resample(*blobs([100, 100, size], spread))
    assert balancer.notes_[0] == note
    assert balancer.made_[2] == pytest.approx(100 - size, abs=3)


def test_the_labeller_finds_the_number_of_classes_and_keeps_those_near_each_centre():
    rows, labels = blobs([100, 60, 40], 0.4)
    labeller = KMeansLabeller(keep=0.5, random_state=0).fit(rows)
    assert np.array_equal(labeller.labels_, labels)
    assert np.array_equal(labeller.predict(rows), labels)
    distances = np.linalg.norm(rows - labeller.cluster_centers_[labels], axis=1)[labels == 1]
    near = labeller.near_[labels == 1]
    assert near.sum() == 31
    assert distances[near].max() < distances[~near].min()


def test_kernel_counts_equal_their_plain_form():
    random = np.random.default_rng(0)
    series, kernels = random.random((3, 12)), draw_kernels(12, random)
    plain = []
    for rows, groups in zip((series, np.diff(series)), kernels[0], strict=True):
        around = np.lib.stride_tricks.sliding_window_view(np.pad(rows, ((0, 0), (4, 4))), 9, axis=1)
        responses = np.einsum("rat,gkt->rgka", around, groups)
        leads = responses == responses.max(axis=2, keepdims=True)
        trails = responses == responses.min(axis=2, keepdims=True)
        both = np.stack([(responses * leads).sum(axis=3), trails.sum(axis=3)], axis=3)
        plain.append(both.reshape(3, -1).clip(min=0))
    assert np.allclose(kernel_counts(series, kernels) ** 2, np.hstack(plain), atol=1e-5)


def test_quantiles_of_a_ramp_worked_out_on_paper():
    features = interval_quantiles(np.arange(12.0)[None])[0]
    # The whole: least, median less the mean, largest. Two halves and the middle one: least, and
    # largest less the mean.
    assert features[:9].tolist() == [0, -0.5, 11, 0, 2.5, 6, 2.5, 3, 2.5]


def test_a_meters_probability_is_as_often_right_as_it_says():
    """Days are judged too boldly, and part of their error is their meter's."""

    def meters(count, days, seed):
        random = np.random.default_rng(seed)
        labels = random.integers(2, size=count)
        own = (labels - 0.5 + random.normal(0, 0.7, count)).repeat(days)
        second = expit(6 * (own + random.normal(0, 0.7, len(own))))
        groups = np.arange(count).repeat(days)
        return np.column_stack([1 - second, second]), labels.repeat(days), groups

    calibration = Calibration.fit(*meters(800, 20, 0))
    for days in (1, 20):
        shares, labels, groups = meters(4000, days, 1)
        means = group_means(shares, groups)
        said = calibration(means, np.full(4000, days))
        right = (said.argmax(axis=1) == labels[::days]).mean()
        # Two powers serve every number of days, which leaves many days a little too timid.
        assert -0.045 < said.max(axis=1).mean() - right < 0.02
        assert days > 1 or means.max(axis=1).mean() > right + 0.15
