#!/bin/sh
# Stands for whatever a site installs on the OS disk.
date >/etc/site-tools
