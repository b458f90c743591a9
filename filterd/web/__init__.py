"""The HTTP door: the API, the page and the metrics.

door (sockets) -> guard (who may ask) -> api, pages, metrics. Only `tokens` is light to import.
"""
