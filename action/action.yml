name: Plori review
description: Reviews a pull request and proves what it finds.
branding:
  icon: check-circle
  color: green

inputs:
  mode:
    description: agent reviews on a service, standalone on the runner; comment posts; acknowledge answers commands.
    default: agent
  repository-token:
    description: The job's token. Reviewing only reads with it; posting needs write access to pull requests.
    default: ${{ github.token }}
  api-base:
    description: The service's HTTPS address. Mode agent needs it.
  plori-api-key:
    description: An account's API key. Without agent-id, it claims the repository for that account.
  agent-id:
    description: With an API key, the agent to run on. OIDC is then not used.
  audience:
    description: The OIDC audience that the service expects (default plori.ai).
  prompt:
    description: Instructions for the reviewer, added to its own.
  timeout-seconds:
    description: Seconds to wait for the review before stopping it (default 2100).
  min-command-permission:
    description: The role that commands need, one of read, triage, write (default), maintain and admin.
  release-url:
    description: Where to download the release's archive and SHA256SUMS from, if not from GitHub.

  # Mode comment takes these from the reviewing job's outputs.
  result:
    description: The review output.
  outcome:
    description: The outcome output.
  publication:
    description: The publication output. Without it, only the one comment is posted.
  claim-url:
    description: The claim-url output.
  agent-url:
    description: The agent-url output.

  # Settings have no default here, so that a blank one leaves the choice to .github/plori.yml.
  skip-paths:
    description: Gitignore patterns of files to leave out, one per line.
  max-comments:
    description: The most inline comments. 0 keeps to the one comment.
  request-changes:
    description: Whether an open finding of high severity requests changes.
  fail-on-high:
    description: Whether an open finding of high severity fails the check.
  review-on-synchronize:
    description: Whether each push is reviewed.
  review-drafts:
    description: Whether drafts are reviewed.
  skip-labels:
    description: Labels that turn automatic reviews off, separated by commas.
  bot-review-policy:
    description: Which bots' pull requests are reviewed (all, none or allowlist).
  bot-allowlist:
    description: The bots that the allowlist policy reviews, separated by commas. [] clears the file's list.
  review-instructions-file:
    description: The file of review instructions on the base commit.
  setup:
    description: The command that installs dependencies.
  services:
    description: The command that starts what tests need, such as a database.
  env:
    description: Variables for set-up and commands, one NAME=value per line. They are not secret.
  agent-mode:
    description: auto, or off to review without tools.
  agent-max-turns:
    description: The most turns of one conversation.
  max-diff-size:
    description: Characters of diff per request. A larger diff is split.
  agent-max-diff-size:
    description: Characters of diff per request with tools. A larger diff is split.
  estimated-request-token-budget:
    description: The most tokens of one model request, or off.
  max-output-tokens:
    description: The most tokens of one model reply.
  run-token-budget:
    description: The most tokens of the whole run.
  reasoning-effort:
    description: The reasoning effort to ask the model for.
  llm-temperature:
    description: The sampling temperature.
  llm-timeout-ms:
    description: Milliseconds that one model request may take.
  json-response-mode:
    description: Whether to ask for JSON when the model has no tools.
  config-file:
    description: The settings file on the base commit, if not .github/plori.yml.

outputs:
  review:
    description: The review as Markdown, or why there is none. Empty when there is nothing to post.
  outcome:
    description: succeeded, claim_required, skipped, cancelled or failed.
  claim-url:
    description: Where an admin claims the repository, while it is unclaimed.
  run-id:
    description: The run's id on the service.
  session-id:
    description: The id of the pull request's history of runs.
  agent-url:
    description: The run's page.
  usage-report:
    description: The totals of the run's model requests, as JSON.
  usage-report-path:
    description: A JSON file with those totals and every request.
  publication:
    description: Inline comments and the like, for mode comment.
  pull-number:
    description: The number of the pull request that was reviewed.

runs:
  using: node24
  main: src/main.cjs
  post: src/post.cjs
  post-if: failure() || cancelled()
