image: {repository: plori}
host: review.example.com
existingSecret: plori
