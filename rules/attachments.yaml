# Attachments that are not what they seem. The weights are explained in docs/rules.md.

- name: disguised-executable
  description: An attachment is a program made to look like a document or a picture
  when:
    - attachment: &disguised
        regex: '\.(pdf|docx?|xlsx?|rtf|jpe?g|png|gif|txt|mp[34]|zip)[\s_.]*\.(exe|scr|pif|com|bat|cmd|jse?|vb[se]|wsf|hta|lnk|iso|img)$|\x{202e}.*\.(exe|scr|pif|com|bat|cmd|js|vbs|lnk)$'
    - trait: renamed-program
  then: 6

- name: executable-attachment
  description: An attachment, or the ZIP file attached, is something that runs when it is opened
  when:
    - attachment:
        regex: '\.(exe|scr|pif|vb[se]|jse|wsf|hta|lnk|cpl|msi|iso|img|vhdx?)$'
        not: *disguised
    - trait: archived-program
  then: 3

- name: active-attachment
  description: An attached web page or SVG picture redirects, hides its code or asks for a password
  when:
    - trait: active-attachment
  then: 3.5

- name: page-posing-as-document
  description: An attached web page is named like an invoice, a voice message or a document
  when:
    - attachment:
        regex: '(\.(pdf|docx?|xlsx?|wav|mp3)[\s_.]*|(invoice|remittance|payment|payroll|voice ?mail|voice.?message|\bfax|\bscan).*)\.([sx]?html?|svg)$'
  then: 2
