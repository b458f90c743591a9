- name: disguised-executable
  description: An attachment is a program named to look like a document or a picture
  when:
    - attachment: {regex: '\.(pdf|docx?|xlsx?|jpe?g|png|txt)\s*\.(exe|scr|pif|com|bat|cmd|js|vbs|lnk)$'}
  then: 6
