"""Rows that belong together, as the days of one meter do. Groups are numbered from 0."""

import numpy as np

from meterpress.base.arrays import Floats, Integers, Longs, Mask


def keeps_class(labels: Integers, groups: Integers) -> bool:
    """Whether the labels are of whole groups: none changes class, and some have several rows."""
    pairs = np.unique(np.stack([groups, labels]), axis=1).shape[1]
    return pairs == len(np.unique(groups)) < len(labels)


def group_means(rows: Floats, groups: Integers) -> Floats:
    """A row for each number up to the highest group's. An absent group's row is zero."""
    sums = np.column_stack([np.bincount(groups, column) for column in rows.T])
    return sums / np.bincount(groups).clip(min=1)[:, None]


def commonest_classes(labels: Integers, groups: Integers) -> Longs:
    """One for each group, as in `group_means`."""
    return group_means(np.eye(labels.max() + 1)[labels], groups).argmax(axis=1)


def shuffled_by_class(classes: Integers, random: np.random.Generator) -> Longs:
    """An order by class, random within each, so that even steps through it are stratified."""
    shuffled = random.permutation(len(classes))
    return shuffled[np.argsort(classes[shuffled], kind="stable")]


def ranks_within(groups: Integers) -> Longs:
    """How many earlier rows each row's group has."""
    order = np.argsort(groups, kind="stable")
    return np.argsort(order) - np.searchsorted(groups[order], groups)


def folds(labels: Longs, groups: Longs, count: int, random: np.random.Generator) -> list[Mask]:
    """The rows of each fold. Folds are stratified by class, and none holds all of a class.

    Groups stay whole. If they are too few, or are single rows, each class is cut into consecutive
    stretches instead, since neighbouring rows tend to be alike.
    """
    names, group = np.unique(groups, return_inverse=True)
    if count <= len(names) < len(labels):
        classes = np.zeros(len(names), np.int64)
        classes[group] = labels
        fold = np.argsort(shuffled_by_class(classes, random))[group] % count
    else:
        fold = ranks_within(labels) * count // np.bincount(labels)[labels]
    return [sparing_each_class(fold == number, labels) for number in range(count)]


def sparing_each_class(held: Mask, labels: Longs) -> Mask:
    """The `held` rows, less those of any class that would have no other row."""
    return held & np.isin(labels, labels[~held])
