"""The learned model: features, an SVM for each view, naive Bayes, their mix and the threshold."""
