"""The SMTP proxies: `incoming` tags mail on its way in, `submission` passes it on its way out."""
