# Goes in .gitlab-ci.yml. A merge request shows its plan; on the default branch
# a manual job applies exactly the plan that the pipeline made.
# The runner is on the managed machine, and may run trueup through sudo. Whoever can start a pipeline
# can change this file in it, so keep that right to those who may be root there.
stages: [plan, apply]

review:
  stage: plan
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  script:
    - sudo trueup plan --no-exec --no-secrets --report junit=plan.xml --report html=plan.html
  artifacts:
    when: always
    expose_as: plan
    paths: [plan.html]
    reports:
      junit: plan.xml

plan:
  stage: plan
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
  script:
    - sudo trueup plan --out trueup.plan --report html=plan.html
  artifacts:
    paths: [trueup.plan, plan.html]

apply:
  stage: apply
  needs: [plan]
  resource_group: production
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH
      when: manual
  script:
    - sudo trueup apply --plan trueup.plan --lock-wait 10m --report junit=apply.xml
  artifacts:
    when: always
    reports:
      junit: apply.xml
