"""What the doors that listen on a socket share: the loop, the judging, the record and the tag."""
