# Reviews on the runner, with the repository's own model key. The job that holds the key cannot write to GitHub, and
# the jobs that can write never see it. `$/action` is the Action at this file's own commit.
#
# Callers grant contents: read and pull-requests: write. Asking for more would break every one.
name: Plori standalone review

on:
  workflow_call:
    inputs:
      release-url:
        description: Where to download the release's archive and SHA256SUMS from, if not from GitHub.
        type: string
      prompt:
        description: Instructions for the reviewer, added to its own.
        type: string
      timeout-seconds:
        description: Seconds to wait for the review before stopping it (default 2100).
        type: string
      min-command-permission:
        description: The role that commands need, one of read, triage, write (default), maintain and admin.
        type: string
      runner:
        description: The runner's label, or a JSON array of labels.
        type: string
        default: ubuntu-latest
      skip-paths:
        description: Gitignore patterns of files to leave out, one per line.
        type: string
      max-comments:
        description: The most inline comments. 0 keeps to the one comment.
        type: string
      request-changes:
        description: Whether an open finding of high severity requests changes.
        type: string
      fail-on-high:
        description: Whether an open finding of high severity fails the check.
        type: string
      review-on-synchronize:
        description: Whether each push is reviewed.
        type: string
      review-drafts:
        description: Whether drafts are reviewed.
        type: string
      skip-labels:
        description: Labels that turn automatic reviews off, separated by commas.
        type: string
      bot-review-policy:
        description: Which bots' pull requests are reviewed (all, none or allowlist).
        type: string
      bot-allowlist:
        description: The bots that the allowlist policy reviews, separated by commas. [] clears the file's list.
        type: string
      review-instructions-file:
        description: The file of review instructions on the base commit.
        type: string
      setup:
        description: The command that installs dependencies.
        type: string
      services:
        description: The command that starts what tests need, such as a database.
        type: string
      env:
        description: Variables for set-up and commands, one NAME=value per line. They are not secret.
        type: string
      agent-mode:
        description: auto, or off to review without tools.
        type: string
      agent-max-turns:
        description: The most turns of one conversation.
        type: string
      max-diff-size:
        description: Characters of diff per request. A larger diff is split.
        type: string
      agent-max-diff-size:
        description: Characters of diff per request with tools. A larger diff is split.
        type: string
      estimated-request-token-budget:
        description: The most tokens of one model request, or off.
        type: string
      max-output-tokens:
        description: The most tokens of one model reply.
        type: string
      run-token-budget:
        description: The most tokens of the whole run.
        type: string
      reasoning-effort:
        description: The reasoning effort to ask the model for.
        type: string
      llm-temperature:
        description: The sampling temperature.
        type: string
      llm-timeout-ms:
        description: Milliseconds that one model request may take.
        type: string
      json-response-mode:
        description: Whether to ask for JSON when the model has no tools.
        type: string
      config-file:
        description: The settings file on the base commit, if not .github/plori.yml.
        type: string
    secrets:
      LLM_BASE_URL:
        description: The model API's address.
      LLM_MODEL:
        description: The model's name.
      LLM_API_KEY:
        description: The model API's key.
      COMMENT_TOKEN:
        description: A token to post with, in place of the job's own.
    outputs:
      review:
        description: The review as Markdown, or why there is none. Empty when there is nothing to post.
        value: ${{ jobs.agent.outputs.review }}
      outcome:
        description: succeeded, claim_required, skipped, cancelled or failed.
        value: ${{ jobs.agent.outputs.outcome }}
      usage-report:
        description: The totals of the run's model requests, as JSON.
        value: ${{ jobs.agent.outputs.usage-report }}

permissions: {}

# Each push builds on the findings that the one before it posted, so pushes take turns. Commands and reruns wait for
# nothing, and nothing cancels a running review.
concurrency:
  group: >-
    plori-standalone-${{ github.workflow }}-${{
    github.run_attempt == 1 && github.event.pull_request.number || format('run-{0}', github.run_id) }}

jobs:
  agent:
    if: >-
      github.event_name != 'issue_comment' ||
      (github.event.issue.pull_request && github.event.comment.user.type != 'Bot' && (
        startsWith(github.event.comment.body, '/review') ||
        startsWith(github.event.comment.body, '/plori') ||
        startsWith(github.event.comment.body, '/robin') ||
        startsWith(github.event.comment.body, '/summary') ||
        startsWith(github.event.comment.body, '/dismiss')))
    runs-on: ${{ (startsWith(inputs.runner, '[') || startsWith(inputs.runner, '"')) && fromJSON(inputs.runner) || inputs.runner }}
    permissions:
      contents: read
      pull-requests: read
    outputs:
      review: ${{ steps.plori.outputs.review }}
      outcome: ${{ steps.plori.outputs.outcome }}
      usage-report: ${{ steps.plori.outputs.usage-report }}
      publication: ${{ steps.plori.outputs.publication }}
      pull-number: ${{ steps.plori.outputs.pull-number }}
    steps:
      # GitHub's machines are thrown away after the job. Without a sandbox, the review runs no commands and says so.
      - name: Prepare the sandbox
        if: runner.environment == 'github-hosted' && runner.os == 'Linux' && !env.ACT
        continue-on-error: true
        timeout-minutes: 3
        run: |
          sudo apt-get install --yes --quiet bubblewrap || { sudo apt-get update --quiet && sudo apt-get install --yes --quiet bubblewrap; }
          sudo sysctl --ignore kernel.apparmor_restrict_unprivileged_userns=0
      - name: Review
        id: plori
        uses: $/action
        env:
          LLM_BASE_URL: ${{ secrets.LLM_BASE_URL }}
          LLM_MODEL: ${{ secrets.LLM_MODEL }}
          LLM_API_KEY: ${{ secrets.LLM_API_KEY }}
          LLM_API: ${{ vars.LLM_API }}
          LLM_FALLBACK_MODELS: ${{ vars.LLM_FALLBACK_MODELS }}
          LLM_PRICES: ${{ vars.LLM_PRICES }}
        with:
          mode: standalone
          repository-token: ${{ github.token }}
          release-url: ${{ inputs.release-url }}
          prompt: ${{ inputs.prompt }}
          timeout-seconds: ${{ inputs.timeout-seconds }}
          min-command-permission: ${{ inputs.min-command-permission }}
          skip-paths: ${{ inputs.skip-paths }}
          max-comments: ${{ inputs.max-comments }}
          request-changes: ${{ inputs.request-changes }}
          fail-on-high: ${{ inputs.fail-on-high }}
          review-on-synchronize: ${{ inputs.review-on-synchronize }}
          review-drafts: ${{ inputs.review-drafts }}
          skip-labels: ${{ inputs.skip-labels }}
          bot-review-policy: ${{ inputs.bot-review-policy }}
          bot-allowlist: ${{ inputs.bot-allowlist }}
          review-instructions-file: ${{ inputs.review-instructions-file }}
          setup: ${{ inputs.setup }}
          services: ${{ inputs.services }}
          env: ${{ inputs.env }}
          agent-mode: ${{ inputs.agent-mode }}
          agent-max-turns: ${{ inputs.agent-max-turns }}
          max-diff-size: ${{ inputs.max-diff-size }}
          agent-max-diff-size: ${{ inputs.agent-max-diff-size }}
          estimated-request-token-budget: ${{ inputs.estimated-request-token-budget }}
          max-output-tokens: ${{ inputs.max-output-tokens }}
          run-token-budget: ${{ inputs.run-token-budget }}
          reasoning-effort: ${{ inputs.reasoning-effort }}
          llm-temperature: ${{ inputs.llm-temperature }}
          llm-timeout-ms: ${{ inputs.llm-timeout-ms }}
          json-response-mode: ${{ inputs.json-response-mode }}
          config-file: ${{ inputs.config-file }}

  comment:
    needs: agent
    if: >-
      !cancelled() && needs.agent.result != 'skipped' &&
      (needs.agent.outputs.outcome != 'skipped' || needs.agent.outputs.review != '')
    runs-on: ${{ (startsWith(inputs.runner, '[') || startsWith(inputs.runner, '"')) && fromJSON(inputs.runner) || inputs.runner }}
    timeout-minutes: 30
    permissions:
      pull-requests: write
    # Jobs that edit the same comment take turns.
    concurrency:
      group: >-
        plori-comment-${{ needs.agent.outputs.pull-number || github.run_id }}-${{
        startsWith(github.event.comment.body, '/summary') }}
      cancel-in-progress: false
    steps:
      - name: Post
        uses: $/action
        with:
          mode: comment
          repository-token: ${{ secrets.COMMENT_TOKEN || github.token }}
          result: ${{ needs.agent.outputs.review }}
          outcome: ${{ needs.agent.outputs.outcome || 'failed' }}
          publication: ${{ needs.agent.outputs.publication }}

  acknowledge:
    if: >-
      github.event_name == 'issue_comment' &&
      (github.event.issue.pull_request && github.event.comment.user.type != 'Bot' && (
        startsWith(github.event.comment.body, '/review') ||
        startsWith(github.event.comment.body, '/plori') ||
        startsWith(github.event.comment.body, '/robin') ||
        startsWith(github.event.comment.body, '/summary') ||
        startsWith(github.event.comment.body, '/dismiss') ||
        startsWith(github.event.comment.body, '/help')))
    runs-on: ${{ (startsWith(inputs.runner, '[') || startsWith(inputs.runner, '"')) && fromJSON(inputs.runner) || inputs.runner }}
    timeout-minutes: 5
    permissions:
      pull-requests: write
    steps:
      - name: React, and answer /help
        uses: $/action
        with:
          mode: acknowledge
          repository-token: ${{ secrets.COMMENT_TOKEN || github.token }}
          min-command-permission: ${{ inputs.min-command-permission }}
