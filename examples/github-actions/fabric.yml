# Comments on a pull request with its preview, and deploys on merge.
# Copy it to .github/workflows/ in your Pulumi project.
#
# The deployer signs in by OIDC. Give its Entra application a federated credential for each of these subjects:
#   repo:OWNER/REPO:pull_request
#   repo:OWNER/REPO:environment:production
name: Fabric

on:
  pull_request:
  push:
    branches: [main]
  # COPY INTO stops working once the warehouse's owner has not called Fabric for 30 days. A refresh is such a call.
  schedule:
    - cron: "17 5 * * 1"

permissions:
  contents: read
  id-token: write

env:
  AZURE_TENANT_ID: ${{ vars.AZURE_TENANT_ID }}
  AZURE_CLIENT_ID: ${{ vars.AZURE_CLIENT_ID }}
  PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}

jobs:
  preview:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      id-token: write
      pull-requests: write
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - uses: pulumi/actions@v6
      - name: Preview
        env:
          # The provider adds to this file what the change deletes, reloads, exposes and costs, and its T-SQL.
          FABDEST_SUMMARY: ${{ github.workspace }}/summary.txt
        shell: bash
        run: pulumi preview --stack production --refresh --diff --color never 2>&1 | tee diff.txt
      - name: Comment
        if: ${{ !cancelled() }}
        env:
          GH_TOKEN: ${{ github.token }}
          PULL_REQUEST: ${{ github.event.pull_request.number }}
        run: |
          touch summary.txt diff.txt
          # Indented, no line can be taken for Markdown. A comment holds 65,536 characters.
          quoted() { sed 's/^/    /' | head -c 30000; }
          {
            printf '### Preview of production\n\n'
            { sed -n '/^warning:/p' summary.txt; sed '/^warning:/d' summary.txt; sed -n '/error:/p' diff.txt; } | quoted
            printf '\n\n<details><summary>Diff</summary>\n\n'
            quoted < diff.txt
            printf '\n\n</details>\n'
          } > comment.md
          gh pr comment "$PULL_REQUEST" --body-file comment.md --edit-last --create-if-none

  deploy:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    environment: production
    concurrency: fabric-production
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-node@v4
        with:
          node-version: 22
      - run: npm ci
      - uses: pulumi/actions@v6
        with:
          command: ${{ github.event_name == 'push' && 'up' || 'refresh' }}
          stack-name: production
          refresh: true
      # A RuntimeHost gets them in the update itself, and needs no such step. This one is for a runtime in Kubernetes
      # that mounts the secret `fabdest` and reads it with --outputs. It notices the new file by itself.
      - name: Hand the outputs to the runtime
        if: github.event_name == 'push'
        env:
          CLUSTER: ${{ secrets.KUBECONFIG }}
          KUBECONFIG: ${{ runner.temp }}/kubeconfig
        shell: bash
        run: |
          umask 077
          printf '%s' "$CLUSTER" > "$KUBECONFIG"
          pulumi stack output --stack production --json --show-secrets > "$RUNNER_TEMP/outputs.json"
          kubectl create secret generic fabdest --from-file "$RUNNER_TEMP/outputs.json" --dry-run=client --output yaml |
            kubectl apply --server-side --force-conflicts --filename -
