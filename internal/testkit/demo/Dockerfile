# The build context holds the static binary, named demo.
FROM scratch
COPY demo /demo
RUN ["/demo", "mkdir", "/tmp", "--", "chmod", "/tmp", "1777"]
ENTRYPOINT ["/demo"]
CMD ["serve"]
