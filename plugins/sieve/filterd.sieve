# Files what filterd has tagged as spam. If your Junk folder has another name, change it here.
require ["fileinto", "mailbox"];

if header :is "X-Spam-Flag" "YES" {
    fileinto :create "Junk";
    stop;
}
