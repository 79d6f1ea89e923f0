"""Clustering, class balancing and classifiers."""
