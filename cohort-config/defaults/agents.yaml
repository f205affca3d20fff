# Generated specialists that may exist at once.
max_concurrent_specialists: 5

default_permission:
  # More commands to deny, such as "helm upgrade*". These are always denied: git push*,
  # npm publish*, vercel deploy*, netlify deploy*, docker push*, kubectl apply*, terraform apply*.
  deny: []

# Accepted for compatibility; has no effect.
archetypes: []
