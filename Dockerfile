# Untested: no container engine was at hand to build it.
#
#   docker build -t askance .
#   docker run -p 8000:8000 -e ASKANCE_TOKEN --user "$(id -u)" -v "$PWD:/data" askance
#
# It serves /data/model, and keeps its log in /data/model-state.
FROM python:3.13-slim
RUN apt-get update && apt-get install -y --no-install-recommends libgomp1 && rm -rf /var/lib/apt/lists/*
COPY pyproject.toml constraints.txt README.md LICENSE /askance/
COPY src /askance/src
RUN pip install --no-cache-dir --constraint /askance/constraints.txt '/askance[redis]'
ENV NUMBA_CACHE_DIR=/tmp/numba
USER nobody
WORKDIR /data
EXPOSE 8000
ENTRYPOINT ["askance"]
CMD ["serve", "model", "--host", "0.0.0.0"]
