"""The workbench: trying rules, asking for labels and measuring filters on past mail.

`examples`, `replay`, `review` and `tryout` never import scikit-learn, so the daemon may use them.
"""
