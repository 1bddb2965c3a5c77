package main

import "testing"

func TestOnlyASecretMayChangeBehindASavedPlan(t *testing.T) {
	p := newPuller(t)
	p.write("trueup.yaml", `
secrets: {token: {env: TOKEN}}
vars: {mode: "${{ env.MODE }}", size: small}
resources:
  out: {file: {path: "${{ env.OUT }}", content: "${{ secrets.token }} ${{ vars.mode }} ${{ vars.size }}"}}`)
	p.env = append(p.env, "TOKEN=first-token", "MODE=reviewed")
	p.run(0, "plan", "--out", "saved", "--var", "size=large")

	const refusal = "gives it another value"
	p.refuses(exitFailed, refusal, "apply", "--plan", "saved", "--var", "size=huge")
	p.env = append(p.env, "MODE=other")
	p.refuses(exitFailed, refusal, "apply", "--plan", "saved", "--var", "size=large")

	p.env = append(p.env, "TOKEN=second-token", "MODE=reviewed")
	p.run(0, "apply", "--plan", "saved", "--var", "size=large")
	p.holds("out", "second-token reviewed large")
}
