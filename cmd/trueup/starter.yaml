# `trueup plan` shows what this would change, and `trueup apply` does it.
# `trueup explain` lists the kinds, and `trueup explain file` shows the fields of one.
vars:
  greeting: Hello

resources:
  folder:
    directory:
      path: hello # relative to this file

  message:
    file:
      path: hello/message.txt # comes after the folder by itself
      content: |
        ${{ vars.greeting }} from ${{ facts.hostname }}.

  count-words:
    command:
      run: wc -w hello/message.txt > hello/count.txt
    watch: [message] # runs only when the message changes
