paths:
  .github/workflows/{review,standalone}.yml:
    ignore:
      # GitHub resolves `$/path` to the workflow's own repository and commit. actionlint does not know the form yet.
      - 'specifying action "\$/action" in invalid format'
